! rm "$SHARED/stumble" 2>/dev/null
