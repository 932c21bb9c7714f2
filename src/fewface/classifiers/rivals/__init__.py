"""Published methods for one photo per person, from the related work of the CNR paper."""
