"""A run as one web page, which needs no network.

`contents` works out what the page holds, and `page` lays it out. Text reaches it only through
`markup`, which escapes whatever is not markup of our own.
"""
