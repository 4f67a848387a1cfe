package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	tolerance = 5 * time.Minute
	prefix    = "NN"
)

// verifyStandard returns the delivery's ID, and whether the request is genuine.
// body is the raw bytes, before any JSON parser has touched them.
func verifyStandard(secret string, headers http.Header, body []byte) (string, bool) {
	id, timestamp := headers.Get("webhook-id"), headers.Get("webhook-timestamp")
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || id == "" || !isFresh(timestamp) {
		return "", false
	}

	digest := sign(key, id+"."+timestamp+".", body)
	expected := "v1," + base64.StdEncoding.EncodeToString(digest)
	// While a secret is being rotated there are several signatures. One match is enough.
	for _, given := range strings.Fields(headers.Get("webhook-signature")) {
		if hmac.Equal([]byte(given), []byte(expected)) {
			return id, true
		}
	}
	return "", false
}

// verifyNN does the same for format nn.
func verifyNN(secret string, headers http.Header, body []byte) (string, bool) {
	id, timestamp := headers.Get(prefix+"-Delivery-Id"), headers.Get(prefix+"-Timestamp")
	if id == "" || !isFresh(timestamp) {
		return "", false
	}

	// The key is the secret as it is written, whsec_ included.
	expected := "sha256=" + hex.EncodeToString(sign([]byte(secret), timestamp+".", body))
	return id, hmac.Equal([]byte(headers.Get(prefix+"-Signature")), []byte(expected))
}

func sign(key []byte, head string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(head))
	mac.Write(body)
	return mac.Sum(nil)
}

func isFresh(timestamp string) bool {
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	return err == nil && time.Since(time.Unix(seconds, 0)).Abs() <= tolerance
}
