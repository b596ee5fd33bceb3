"""The one model behind every estimate, interval and p-value."""
