"""Views of results: the terminal, pages, documents and plots."""
