"""What people and agents touch. Nothing else imports this package."""
