def drawn_graphics(count):
    return []
