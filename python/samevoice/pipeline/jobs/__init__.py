"""What long jobs run on."""
