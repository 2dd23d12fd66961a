if rm "$SHARED/linger" 2>/dev/null; then touch "$SHARED/gate-busy"; sleep 6; fi
