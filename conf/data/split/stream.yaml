name: stream
