"""All that runs on a node: a DRA kubelet plugin and a device plugin that misbehave on request, and their agent.

This package imports nothing from the harness, because it also ships alone in an image.
"""
