// This program must not compile: each marked line passes a user's ID where an order's belongs.
package main

import (
	"context"

	"github.com/snowkey-go/snowkey/sqltypes"
)

type (
	User  struct{ ID sqltypes.IDOf[User] }
	Order struct{ ID sqltypes.IDOf[Order] }
)

func main() {
	var (
		user   User
		order  Order
		orders *sqltypes.Table[Order, sqltypes.IDOf[Order]]
		shards *sqltypes.Shards[Order, sqltypes.IDOf[Order]]
	)
	orders.Get(context.Background(), order.ID)
	orders.Get(context.Background(), user.ID)            // wrong
	shards.For(user.ID)                                  // wrong
	order.ID = user.ID                                   // wrong
	_ = sqltypes.List[sqltypes.IDOf[Order]]{user.ID}     // wrong
	_ = sqltypes.Null[sqltypes.IDOf[Order]]{ID: user.ID} // wrong
}
