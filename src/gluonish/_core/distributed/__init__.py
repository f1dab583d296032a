"""Jobs of several processes: joining one, handshakes and collectives."""
