"""People's labels, and the grades that judges gave the same answers."""
