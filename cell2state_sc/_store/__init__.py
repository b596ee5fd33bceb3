"""What a fit keeps in an AnnData object: the format, and who owns which field."""
