package filetree

// Settle sets WriteOptions.Settle, for a protocol that learns only at the end that it is needed.
func (w *Writer) Settle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.options.Settle = true
}
