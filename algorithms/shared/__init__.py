"""Code that two or more toolbox groups use.

It may import `core` and the framework, except `runner` and `writers`, but no toolbox group.
"""
