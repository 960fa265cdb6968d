apiVersion: v2
name: fake-driver
description: The fake DRA driver, packaged as a vendor would package theirs
version: 0.1.0
