def spans(predictions):
    return [(p.start, p.end) for p in predictions]
