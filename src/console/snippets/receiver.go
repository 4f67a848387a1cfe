// WEBHOOK_SECRET=… go run receiver.go verify.go
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"regexp"
)

const maxBytes = 2 << 20

var (
	secret = os.Getenv("WEBHOOK_SECRET")
	teamID = os.Getenv("TEAM_ID")
	isID   = regexp.MustCompile(`^\w+$`).MatchString
)

func receive(w http.ResponseWriter, r *http.Request) int {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBytes))
	if err != nil {
		return http.StatusRequestEntityTooLarge
	}
	verify, isNN := verifyStandard, r.Header.Get("webhook-signature") == ""
	if isNN {
		verify = verifyNN
	}
	id, genuine := verify(secret, r.Header, body)
	if !genuine || !isID(id) {
		return http.StatusUnauthorized
	}

	// Only format standard names the team.
	if teamID != "" && !isNN && r.Header.Get("svix-id") == "" {
		var event map[string]any
		if json.Unmarshal(body, &event) != nil || event["team_id"] != teamID {
			return http.StatusForbidden
		}
	}
	// Stored under its ID, an event that arrives twice is kept once.
	if os.WriteFile("inbox/"+id+".json", body, 0o600) != nil {
		return http.StatusInternalServerError
	}
	return http.StatusNoContent
}

func main() {
	if secret == "" {
		log.Fatal("set WEBHOOK_SECRET")
	}
	if err := os.MkdirAll("inbox", 0o700); err != nil {
		log.Fatal(err)
	}
	port := os.Getenv("PORT")
	if port == "" {
		port = "8080"
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("Listening on", listener.Addr())
	handler := func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(receive(w, r)) }
	log.Fatal(http.Serve(listener, http.HandlerFunc(handler)))
}
