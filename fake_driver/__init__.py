"""A DRA kubelet plugin and a device plugin that misbehave on request.

This package imports nothing from the harness, because it also ships alone in an image.
"""
