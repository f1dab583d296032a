"""What only code written for the real MXNet needs."""
