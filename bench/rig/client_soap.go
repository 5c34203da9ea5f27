package rig

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
)

// SOAPClient sends one message a call, which is the only way that SOAP has.
var SOAPClient = httpClient(func(c *httpConn) httpProtocol { return soapConn{c} })

type soapConn struct{ *httpConn }

// operate calls an operation, whose content fill appends.
func (c soapConn) operate(operation string, fill func([]byte) []byte) ([]byte, error) {
	out := fmt.Appendf(c.out[:0], `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><%s xmlns="urn:dxp:soap:1">`, operation)
	c.out = fmt.Appendf(fill(out), `</%s></s:Body></s:Envelope>`, operation)
	return c.do(http.MethodPost, "/soap", "text/xml; charset=utf-8", c.out)
}

func (c soapConn) appendMessage(out, body []byte) []byte {
	m := c.Usage.marks(body)
	if out = append(out, "<message>"...); m.priority != 0 {
		out = fmt.Appendf(out, "<priority>%d</priority>", m.priority)
	}
	if m.region != "" {
		out = fmt.Appendf(out, "<property><name>region</name><string>%s</string></property>", m.region)
	}
	if m.file != "" {
		out = fmt.Appendf(out, "<file><name>%s</name></file>", m.file)
	}
	return append(base64.StdEncoding.AppendEncode(append(out, "<bytes>"...), body), "</bytes></message>"...)
}

func (c soapConn) Send(bodies [][]byte, _ int) (err error) {
	for i := 0; i < len(bodies) && err == nil; i++ {
		_, err = c.operate("Send", func(out []byte) []byte {
			return c.appendMessage(fmt.Appendf(out, "<destination>%s</destination>", c.destination()), bodies[i])
		})
	}
	return err
}

func (c soapConn) receive(limit, waitSeconds int, w *Workload) (int, error) {
	answer, err := c.operate("Receive", func(out []byte) []byte {
		for _, element := range [][2]string{
			{"source", c.destination()}, {"subscription", c.subscription(c.source)}, {"selector", c.selector(c.source)},
			{"max", strconv.Itoa(limit)}, {"waitSeconds", strconv.Itoa(waitSeconds)},
		} {
			if element[1] != "" {
				out = fmt.Appendf(out, "<%s>%s</%[1]s>", element[0], element[1])
			}
		}
		return out
	})
	receipts := between(answer, "<d:receipt>", '<')
	if err != nil || len(receipts) == 0 {
		return 0, err
	}
	if err := c.receiveAll(between(answer, "<d:bytes>", '<'), w); err != nil {
		return 0, err
	}
	_, err = c.operate("Acknowledge", func(out []byte) []byte {
		return fmt.Appendf(out, "<receipt>%s</receipt>", bytes.Join(receipts, []byte("</receipt><receipt>")))
	})
	return len(receipts), err
}

func (c soapConn) call(body []byte) ([]byte, error) {
	answer, err := c.operate("Request", func(out []byte) []byte {
		return c.appendMessage(append(out, "<type>"+echoType+"</type>"...), body)
	})
	if err != nil {
		return nil, err
	}
	return c.onlyBody(between(answer, "<d:bytes>", '<'))
}
