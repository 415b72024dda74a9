"""Results as plain records, and those as rich tables, JSON, CSV and plots."""
