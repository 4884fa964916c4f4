"""The Tool base class, and the runner that validates, computes, writes and commits.

It may import `core` and all of the framework.
"""
