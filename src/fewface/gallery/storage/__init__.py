"""The gallery file, and the migrations of its earlier formats."""
