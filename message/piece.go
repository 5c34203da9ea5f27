package message

// FileStartProperty is on the first piece of a file whose earlier part was sent whole. Its bytes
// are the first lines of that part, for a reader that needs the header.
const FileStartProperty = "dxp_file_start"
