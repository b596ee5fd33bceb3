"""Maps from early cells to their futures, in two flavors."""
