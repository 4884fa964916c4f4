"""Direct and indirect standardisation, and tests on observed and expected counts.

It may import `glm`, `cases`, `neighbours` and the layers that those import.
"""
