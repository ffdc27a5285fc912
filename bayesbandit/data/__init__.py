"""Reading tables, encoding features, saving."""
