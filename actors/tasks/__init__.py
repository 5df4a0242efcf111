"""Task records, and the feed that tells a headless worker of them."""
