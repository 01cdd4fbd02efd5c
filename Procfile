release: mailward migrate --noinput
web: mailward web --host 0.0.0.0 --port ${PORT:-8000}
worker: mailward worker
beat: mailward beat
