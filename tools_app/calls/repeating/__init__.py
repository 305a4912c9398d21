"""Giving a request that is sent again the call that it has made already."""
