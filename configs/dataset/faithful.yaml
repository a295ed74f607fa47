name: faithful
