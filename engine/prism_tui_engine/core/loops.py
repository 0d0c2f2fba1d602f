class LoopDetector:
    def feed(self, text: str) -> bool:
        return False
