module dra-conformance.test/companion

go 1.22
