"""A target is your own code in the place of an agent's provider. Its calls are fetched and made from here."""
