"""The op libraries that TensorFlow Serving ships with.

A file's own definition of such an op wins, and may be older than ours. So these rules take inputs by position, and
don't count on the later attrs.
"""
