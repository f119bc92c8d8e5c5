"""Listening for HTTP, and who may connect. The proxy and the dashboard share this."""
