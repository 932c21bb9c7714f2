"""The words, tables and plots of verification."""
