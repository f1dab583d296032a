"""Networks in integers of 8 bits."""
