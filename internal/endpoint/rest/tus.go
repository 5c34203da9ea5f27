package rest

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"hash"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"dxp/fault"
	"dxp/internal/exchange"
	"dxp/message"
)

// Resumable uploads follow tus 1.0. They are the exchange's partial uploads, whose note holds the
// parameters that they were created with.
const (
	tusVersion                   = "1.0.0"
	tusExtensions                = "creation,creation-with-upload,expiration,termination,checksum"
	tusBytes               media = "application/offset+octet-stream"
	statusChecksumMismatch       = 460

	// These are in a note, beside the parameters.
	noteContentType, noteMetadata = "content_type", "metadata"
)

var checksums = map[string]func() hash.Hash{"md5": md5.New, "sha1": sha1.New, "sha256": sha256.New}

func tusRoutes() []route {
	const uploads, upload = "/v1/uploads/{kind}/{name}", "/v1/uploads/{upload}"
	return []route{
		{method: http.MethodOptions, path: uploads, id: "describeUploads", serve: describeUploads, summary: "tus 1.0: list the extensions"},
		{method: http.MethodPost, path: uploads, id: "createUpload", params: messageParams, in: anyBytes, creates: true, serve: tus(createUpload),
			summary: "tus 1.0: begin an upload of Upload-Length bytes, and name it in Location"},
		{method: http.MethodHead, path: upload, id: "findUpload", serve: onUpload(findUpload), summary: "tus 1.0: give the Upload-Offset to go on from"},
		{method: http.MethodPatch, path: upload, id: "continueUpload", in: tusBytes, serve: onUpload(continueUpload),
			summary: "tus 1.0: add bytes at Upload-Offset; the last of them sends the message"},
		{method: http.MethodDelete, path: upload, id: "abortUpload", serve: onUpload(abortUpload), summary: "tus 1.0: give an upload up"},
		{method: http.MethodPost, path: upload, id: "overrideUploadMethod", in: anyBytes, serve: overrideMethod,
			summary: "tus 1.0: stands for the method in X-HTTP-Method-Override"},
	}
}

func describeUploads(c *call) error {
	h := c.w.Header()
	h.Set("Tus-Resumable", tusVersion)
	h.Set("Tus-Version", tusVersion)
	h.Set("Tus-Extension", tusExtensions)
	h.Set("Tus-Checksum-Algorithm", "md5,sha1,sha256")
	return c.done(nil)
}

func overrideMethod(c *call) error {
	serve := map[string]func(*call, *exchange.Partial) error{
		http.MethodHead: findUpload, http.MethodPatch: continueUpload, http.MethodDelete: abortUpload,
	}[c.r.Header.Get("X-HTTP-Method-Override")]
	if serve == nil {
		return c.wrongMethod(http.MethodDelete, http.MethodHead, http.MethodPatch)
	}
	return onUpload(serve)(c)
}

func tus(serve func(*call) error) func(*call) error {
	return func(c *call) error {
		h := c.w.Header()
		h.Set("Tus-Resumable", tusVersion)
		h["Cache-Control"] = noStore
		if c.r.Header.Get("Tus-Resumable") != tusVersion {
			h.Set("Tus-Version", tusVersion)
			return withStatus(http.StatusPreconditionFailed, fault.New(fault.Invalid, "this call follows tus: give the header Tus-Resumable: %s", tusVersion))
		}
		return serve(c)
	}
}

// onUpload takes the upload from any request that still has it, which is most likely a dead one.
func onUpload(serve func(*call, *exchange.Partial) error) func(*call) error {
	return tus(func(c *call) error {
		name := c.r.PathValue("upload")
		upload, err := c.session.OpenPartial(c.r.Context(), exchange.SingleUse+name)
		if fault.CodeOf(err) == fault.NotFound {
			return c.reportFinished(name, err)
		} else if err != nil {
			return err
		}
		defer upload.Close()
		return serve(c, upload)
	})
}

// reportFinished answers for an upload that has ended on another member of a cluster.
func (c *call) reportFinished(name string, notFound error) error {
	id, err := c.session.Finished(c.r.Context(), exchange.SingleUse+name)
	if id.IsZero() {
		return cmp.Or(err, notFound)
	}
	_, size, _ := strings.Cut(name, "-")
	if offset := c.r.Header.Get("Upload-Offset"); offset != "" && offset != size {
		return fault.New(fault.Conflict, "the node has all %s bytes of this upload: ask for its offset", size)
	}
	h := c.w.Header()
	h.Set("Dxp-Id", id.String())
	h.Set("Upload-Length", size)
	h.Set("Upload-Offset", size)
	return c.done(nil)
}

func (c *call) byteCount(header string) (int64, error) {
	n, err := strconv.ParseUint(c.r.Header.Get(header), 10, 62)
	if err != nil {
		return 0, fault.New(fault.Invalid, "give the header %s, as a number of bytes", header)
	}
	return int64(n), nil
}

// readMetadata returns the values of an Upload-Metadata header.
func readMetadata(header string) (map[string]string, error) {
	values := map[string]string{}
	for pair := range strings.SplitSeq(header, ",") {
		key, encoded, _ := strings.Cut(strings.TrimSpace(pair), " ")
		value, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil, fault.New(fault.Invalid, "the value of %.100q in Upload-Metadata is not Base64", key)
		}
		values[key] = string(value)
	}
	return values, nil
}

// batchOf returns the message that a note describes.
func batchOf(destination string, note url.Values) (*exchange.Batch, error) {
	o, err := (&call{r: &http.Request{}, values: note}).outgoing()
	if err != nil {
		return nil, err
	}
	o.ContentType = note.Get(noteContentType)
	b := &exchange.Batch{Destination: destination, Messages: make([]message.Message, 1)}
	err = o.header(&b.Messages[0])
	message.ReadTraceContext(func(name string) []string { return note[name] }).AddTo(&b.Messages[0])
	return b, err
}

func createUpload(c *call) error {
	size, err := c.byteCount("Upload-Length")
	if err != nil {
		return err
	}
	metadata, err := readMetadata(c.r.Header.Get("Upload-Metadata"))
	if err != nil {
		return err
	}
	note := c.values
	note.Set("file", cmp.Or(c.text("file"), metadata["filename"], metadata["name"]))
	note.Set("sha256", cmp.Or(c.text("sha256"), metadata["sha256"]))
	note.Set("key", cmp.Or(c.text("key"), c.idempotencyKey()))
	note.Set(noteContentType, metadata["filetype"])
	message.ReadTraceContext(c.r.Header.Values).Write(note.Set)
	note.Set(noteMetadata, c.r.Header.Get("Upload-Metadata"))
	b, err := batchOf(c.destination(), note)
	if err != nil {
		return err
	}
	name := rand.Text() + "-" + strconv.FormatInt(size, 10) // for reportFinished
	upload, refused, err := c.session.BeginPartial(c.r.Context(), exchange.SingleUse+name, b, size, []byte(note.Encode()))
	if upload == nil {
		return cmp.Or(err, refused.Err)
	}
	defer upload.Close()
	if c.unread {
		err = c.appendTo(upload)
	}
	if err == nil {
		err = c.reportOn(upload)
	}
	if err != nil {
		_ = upload.Abort() // nobody has learnt its name; if this fails, it expires
		return err
	}
	c.w.Header().Set("Location", "/v1/uploads/"+name)
	return c.doneAs(http.StatusCreated)
}

func findUpload(c *call, upload *exchange.Partial) error {
	status := upload.Status()
	note, err := url.ParseQuery(string(status.Note))
	if metadata := note.Get(noteMetadata); metadata != "" {
		c.w.Header().Set("Upload-Metadata", metadata)
	}
	c.w.Header().Set("Upload-Length", strconv.FormatInt(status.Size, 10))
	return c.done(cmp.Or(err, c.reportOn(upload)))
}

func continueUpload(c *call, upload *exchange.Partial) error {
	offset, err := c.byteCount("Upload-Offset")
	if err != nil {
		return err
	}
	if has := upload.Status().Offset; has != offset {
		return fault.New(fault.Conflict, "the node has %d bytes of this upload, not %d: go on from there", has, offset)
	}
	if err := c.appendTo(upload); err != nil {
		return err
	}
	return c.done(c.reportOn(upload))
}

func abortUpload(c *call, upload *exchange.Partial) error { return c.done(upload.Abort()) }

// appendTo keeps as much of the request's body as arrives, or with a checksum all of it or none.
func (c *call) appendTo(upload *exchange.Partial) error {
	if c.r.Header.Get("Content-Type") != string(tusBytes) {
		return withStatus(http.StatusUnsupportedMediaType, fault.New(fault.Invalid, "send an upload's bytes with Content-Type: %s", tusBytes))
	}
	if err := c.refuseEncoding(); err != nil {
		return err
	}
	if status := upload.Status(); c.r.ContentLength > status.Size-status.Offset {
		return fault.New(fault.TooLarge, "the body goes past the %d bytes of Upload-Length", status.Size)
	}
	checksum := c.r.Header.Get("Upload-Checksum")
	if checksum == "" {
		_, err := io.CopyBuffer(upload, c, make([]byte, 64<<10))
		return cmp.Or(err, upload.Sync())
	}
	algorithm, encoded, _ := strings.Cut(checksum, " ")
	wanted, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || checksums[algorithm] == nil {
		return fault.New(fault.Invalid, "Upload-Checksum is md5, sha1 or sha256, a space, and the sum in Base64")
	}
	return upload.Tentatively(func() error {
		sum := checksums[algorithm]()
		if _, err := io.CopyBuffer(io.MultiWriter(upload, sum), c, make([]byte, 64<<10)); err != nil || bytes.Equal(sum.Sum(nil), wanted) {
			return err
		}
		return withStatus(statusChecksumMismatch, fault.New(fault.Damaged, "the body does not match Upload-Checksum, so it was not kept: send it again"))
	})
}

// reportOn says how far an upload is. A client takes a full offset for success, so one that is
// whole is first sent, whichever request finds it so.
func (c *call) reportOn(upload *exchange.Partial) error {
	status, h := upload.Status(), c.w.Header()
	if status.Key == "" {
		return exchange.ErrPartialTaken
	}
	if status.Offset == status.Size {
		note, err := url.ParseQuery(string(status.Note))
		if err != nil {
			return err
		}
		b, err := batchOf(status.Destination, note)
		if err != nil {
			return err
		}
		result, err := upload.Finish(c.r.Context(), b)
		if err = cmp.Or(err, result.Err); err != nil {
			return err
		}
		h.Set("Dxp-Id", result.ID.String())
	}
	h.Set("Upload-Offset", strconv.FormatInt(status.Offset, 10))
	h.Set("Upload-Expires", status.Expires.UTC().Format(http.TimeFormat))
	return nil
}
