# In your repository, this launches your driver. Here the fake driver stands in for it.
driver: acme.example.com
deviceClass: acme.example.com
launch:
  fake: [--devices=1]
