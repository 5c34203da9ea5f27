// Package proto holds the wire contract. Regenerating its code needs protoc on the PATH.
package proto

//go:generate sh -c "protoc --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --plugin=protoc-gen-go-grpc=$(go tool -n protoc-gen-go-grpc) --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. dxp/v1/*.proto"
//go:generate sh -c "protoc --plugin=protoc-gen-go-vtproto=$(go tool -n protoc-gen-go-vtproto) --go-vtproto_out=paths=source_relative,features=marshal+unmarshal+size:. dxp/v1/exchange.proto dxp/v1/link.proto"
