"""Running the service, on one machine or on servers."""
