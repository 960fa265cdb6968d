# No manifest.
image: {tag: dev}
