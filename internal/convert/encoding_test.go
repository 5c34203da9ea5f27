package convert_test

import (
	"testing"

	"dxp/internal/convert"
)

func TestUTF8IsNotGarbledUnderAnotherEncoding(t *testing.T) {
	declared := func(name string) string { return "{encoding: " + name + ", fields: {a: {}}}" }
	const latinXML = "<?xml version='1.0' encoding='ISO-8859-1'?><r><a>Köln</a></r>"
	check(t, convert.Origin{}, []example{
		{"saved anew", declared("windows-1252"), "a\nKöln\nGdańsk\n", rows("!! not windows-1252 text but UTF-8")},
		{"one row", declared("windows-1252"), "a\nK\xf6ln\nКиев\n", rows("Köln", "! 3: but UTF-8")},
		{"in the header", "extends: dwd-cdc", "STATIONS_ID;MESS_DATUM;Höhe\n1;20260101;2\n", rows("!! set `encoding: utf-8`")},
		{"with a mark", declared("windows-1252"), "\ufeffa\nKöln\n", rows("Köln")},
		{"GBK", declared("gbk"), "a\n北京\n上海\n", rows("!! not gbk text but UTF-8")},
		{"GBK that is UTF-8 by chance", declared("gbk"), "a\n\xc3\xbc\xc9\xbd\n", rows("眉山")},
		{"Cyrillic that is UTF-8 by chance", declared("windows-1251"), "a\n\xcd\xb3 \xcd\xb3\n", rows("Ні Ні")},
		{"XML that declares another", "{type: xml, fields: {a: {}}}", latinXML, rows("! 1: not windows-1252 text but UTF-8")},
		{"XML overruled", "{type: xml, encoding: utf-8, fields: {a: {}}}", latinXML, rows("Köln")},
	})
}
