"""Users, org units, sign-in and events."""
