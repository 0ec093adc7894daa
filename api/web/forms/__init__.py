"""Reading posted forms, and mapping them to records."""
