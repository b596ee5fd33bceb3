"""Files and tables that other tools wrote."""
