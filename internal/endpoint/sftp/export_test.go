package sftp

// HasAES says whether this processor makes the server prefer AES.
var HasAES = hasAES
