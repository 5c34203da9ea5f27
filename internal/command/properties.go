package command

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"dxp/message"
)

// properties is the repeatable flag -p KEY[:TYPE]=VALUE.
type properties map[string]any

var propertyTypes = map[string]func(string) (any, error){
	"text":  func(text string) (any, error) { return text, nil },
	"int":   func(text string) (any, error) { return strconv.ParseInt(text, 10, 64) },
	"float": func(text string) (any, error) { return strconv.ParseFloat(text, 64) },
	"bool":  func(text string) (any, error) { return strconv.ParseBool(text) },
}

// BindProperties binds -p, and also --feedback, which travels as a property.
func BindProperties(cmd *cobra.Command, to *map[string]any) {
	cmd.Flags().VarP((*properties)(to), "property", "p", "a text property, `KEY=VALUE`; KEY:int, KEY:float and KEY:bool give other types; repeatable")
	cmd.Flags().Func("feedback", "ask for notices, which 'dxp receive reply/ID' shows: `EVENTS` is all, or any of delivered,consumed,failed", func(text string) error {
		if err := (*properties)(to).Set(message.FeedbackProperty + "=" + text); err != nil {
			return err
		}
		_, err := (&message.Message{Properties: *to}).Feedback()
		return err
	})
}

func (p *properties) String() string { return "" }
func (p *properties) Type() string   { return "property" }

func (p *properties) Set(text string) error {
	name, written, found := strings.Cut(text, "=")
	if !found || name == "" {
		return Usagef("write a property as KEY=VALUE")
	}
	parse := propertyTypes["text"]
	if at := strings.LastIndexByte(name, ':'); at > 0 && propertyTypes[name[at+1:]] != nil {
		name, parse = name[:at], propertyTypes[name[at+1:]]
	}
	value, err := parse(written)
	if err != nil {
		return Usagef("%q is not a value of that type", written)
	}
	if *p == nil {
		*p = properties{}
	}
	(*p)[name] = value
	return nil
}
