"""What a driver tells of itself if it is built with Go's -race or -cover."""
