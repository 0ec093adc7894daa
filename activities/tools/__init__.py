"""What each tool does. Whether it may be called is decided before any of this runs."""
