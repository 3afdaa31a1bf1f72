"""Results as text, figures, pages and CSV."""
