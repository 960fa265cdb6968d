apiVersion: v2
name: objects
description: Installs the objects that its values list
version: 0.1.0
