driverName: whole.dra-conformance.test
nodeSelector: {}
hooks: []
hookScript: "true"
