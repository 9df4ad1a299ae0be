// This program imports only idgen and sqltypes.
package main

import (
	"fmt"

	"github.com/snowkey-go/snowkey/idgen"
	"github.com/snowkey-go/snowkey/sqltypes"
)

func main() { fmt.Println(idgen.Layout{}, sqltypes.ID(1)) }
