CREATE TABLE payments (
    id integer PRIMARY KEY,
    day date NOT NULL,
    payee text NOT NULL,
    amount numeric(12, 2) NOT NULL,
    settled_on date
);

CREATE TABLE closings (day date NOT NULL, total numeric(14, 2) NOT NULL, closed_at timestamptz NOT NULL DEFAULT now());

CREATE TABLE receipts (
    payment_id integer PRIMARY KEY REFERENCES payments,
    amount numeric(12, 2) NOT NULL,
    value_date date NOT NULL
);

CREATE PROCEDURE close_day(business_day date) LANGUAGE sql AS $$
    INSERT INTO closings (day, total)
    SELECT business_day, coalesce(sum(amount), 0) FROM payments WHERE day = business_day
$$;

CREATE PROCEDURE settle_payments() LANGUAGE plpgsql AS $$
DECLARE
    wrong integer := (SELECT min(p.id) FROM payments p JOIN receipts r ON r.payment_id = p.id WHERE r.amount <> p.amount);
BEGIN
    IF wrong IS NOT NULL THEN
        RAISE EXCEPTION 'The receipt for payment % has another amount', wrong;
    END IF;
    UPDATE payments p SET settled_on = r.value_date FROM receipts r WHERE r.payment_id = p.id AND p.settled_on IS NULL;
END
$$;

INSERT INTO payments (id, day, payee, amount) VALUES
    (1, '2025-03-06', 'Paper mill', 80.00),
    (2, '2025-03-07', 'Roastery', 1250.50),
    (3, '2025-03-07', 'Freight, north', 310.00),
    (4, '2025-03-07', 'Dairy', 99.95);
